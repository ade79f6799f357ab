"""The parameters that give a graph, described once for every call that takes one."""

GRAPH = """
    edges : array, list, data frame, sparse matrix, NetworkX graph, path or File
        The private edges: one on each row, or a square sparse adjacency matrix. The
        :doc:`reference </reference/graphs>` says how each is read.
    n_vertices : int, optional
        The number of vertices, if they are numbered from 0. Give this or `vertices`.
    vertices : list of str or int, optional
        The public list of vertices, including those with no edges.
    columns : list of str or int, optional
        The columns of the two ends, by name or by position from 0, if the table has others.
"""
