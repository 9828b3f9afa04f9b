"""What providers and tools both need from the operating system."""
