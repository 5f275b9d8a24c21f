"""Commands that go on in the background, such as servers and watchers."""
