"""Reading and writing files: users' tables and predictions, and Calibrant's own formats."""
