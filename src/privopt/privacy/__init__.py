"""The trusted core: budgets, exact noise, the meter, statements and saved releases."""
