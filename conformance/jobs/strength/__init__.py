"""How strong the gate is: the mistakes that it catches, and the correct code that it lets through."""
