from .counting import EdgeCount as EdgeCount
from .counting import edge_count as edge_count
from .cut_methods.release import cuts as cuts
from .cut_methods.result import Cuts as Cuts
from .cut_methods.result import SyntheticGraph as SyntheticGraph
from .ordering import VertexOrder as VertexOrder
from .ordering import vertex_cover as vertex_cover
