"""Keys, and the three kinds of token made with them: bearer tokens, links and receipts."""
