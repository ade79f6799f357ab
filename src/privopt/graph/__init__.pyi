from .counting import EdgeCount as EdgeCount
from .counting import edge_count as edge_count
from .ordering import VertexOrder as VertexOrder
from .ordering import vertex_cover as vertex_cover
from .release import cuts as cuts
from .result import Cuts as Cuts
from .result import SyntheticGraph as SyntheticGraph
