"""Read the tables of a report that is open in a browser."""

import pandas as pd


def table_of(page, name):
    rows = page.locator(f"#{name}-table tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return pd.DataFrame(rows[1:], columns=rows[0])


def numbers(column):
    return [float(text.replace(",", "")) for text in column]
