"""Write a plan as a file for other tools."""
