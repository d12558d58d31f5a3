"""What a run leaves behind: six files, and a summary in the terminal."""
