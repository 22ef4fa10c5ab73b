"""What is settled before a search: the columns that others determine, or that hardly vary."""
