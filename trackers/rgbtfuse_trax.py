"""The two-channel TraX program behind every entry of trackers.ini."""

from rgbtfuse.evaluation.toolkit.server import serve

if __name__ == "__main__":
    serve()
