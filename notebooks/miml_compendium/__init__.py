"""What the notebooks call beyond the library. Start with ``experiment``, which every one uses."""
