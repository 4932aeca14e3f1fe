"""Item models: templates from which equivalent items are generated (Bejar et al., 2002).

The same model and seed must give the same instance in every release, since stored
records are keyed by generating it again.
"""

from scoring_service.item_models.model import Instance, ItemModel
from scoring_service.item_models.reading import read_model

__all__ = ["Instance", "ItemModel", "read_model"]
