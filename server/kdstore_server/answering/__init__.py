"""From a request to its replies, whatever carried the request here."""
