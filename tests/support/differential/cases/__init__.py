"""Single writes beside presync's verdict: valid objects with one field changed, and admission."""
