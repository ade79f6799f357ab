"""Private coresets, and the questions that they answer."""
