"""A catalog from a spreadsheet. What could be read in two ways is refused."""
