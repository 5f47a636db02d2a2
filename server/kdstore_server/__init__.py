"""The server: a supervisor (`supervisor.py`) above workers (`worker.py`) that share its ports."""
