"""The steps of an export: which part of the winner goes where, and in what form."""
