"""The ways in which a kernel can confine a command, and the test of what each achieves here."""
