from .estimators import LPP as LPP
from .estimators import RSLPP_AGE as RSLPP_AGE
from .image import analyze as analyze
from .result import Analysis as Analysis
