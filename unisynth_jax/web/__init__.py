"""What every local server shares."""
