"""The agent loop, the way that each tool call takes, and the seam through which features join them."""
