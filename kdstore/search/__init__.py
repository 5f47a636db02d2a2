"""Answering queries in this process."""
