"""The gRPC transport: listening, admitting callers, and carrying requests to `answering`."""
