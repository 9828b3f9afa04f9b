"""The tools that read and change files: read, write, edit and apply_patch."""
