"""Cells of a CSV file that a spreadsheet will open."""


def as_text(cell: str) -> str:
    """A spreadsheet would run text that starts as a formula does."""
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell
