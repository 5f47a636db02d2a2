"""The wire: generated stubs, and the conventions and codec that the client and the server share."""
