TreeSummary = summarise = centers = None
