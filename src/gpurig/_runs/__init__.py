"""The runs of all hosts together: finding one by an ID, comparing several, and telling people of their end."""
