"""A LoRA adapter on a loaded model, through peft. Its weights stay apart, so that it can be taken off."""

import warnings
from typing import Any

from peft import PeftModel, load_peft_weights

from afml.errors import AfmlError


class Adapter:
    """Making one changes the model's layers in place."""

    def __init__(self, model: Any, folder: str) -> None:
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            self.wrapped = PeftModel.from_pretrained(model, folder).eval()
        # peft only warns, and the layers that it did not fill would run as the base's or at random.
        if any("missing adapter keys" in str(each.message) for each in warned):
            raise AfmlError("its weights do not fit the layers that its adapter_config.json names.")
        config = self.wrapped.active_peft_config
        self.is_removable = (
            config.init_lora_weights in (True, False, "gaussian")
            and not (config.layer_replication or config.target_parameters)
            and all(".lora_" in name for name in load_peft_weights(folder, "cpu"))
        )
        """Others write into the base's own weights, as saved embeddings and PiSSA do."""

    def remove(self) -> None:
        model = self.wrapped.unload()
        vars(model).pop("peft_config", None)
