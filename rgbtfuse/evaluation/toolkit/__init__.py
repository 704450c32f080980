"""The bridge to the stock vot-toolkit: its workspace, its experiment, and our trackers behind TraX."""
