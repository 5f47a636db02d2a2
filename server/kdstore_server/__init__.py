"""The gRPC server: a supervisor (`supervisor.py`) above workers (`worker.py`) that share one port."""
