VoronoiSummary = summarise = centers = None
