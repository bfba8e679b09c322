"""Models of transformers and open_clip, against those libraries' own outputs."""

import json

import numpy as np
import open_clip
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy.spatial.distance import pdist

from neurocomp import InputError, Network, run_features, run_layers, run_rsa
from neurocomp.networks import zoo
from tests.networks.test_architectures import TINY

DINO = "facebook/dinov2-small"
TEXT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT |= {"intermediate_size": 8, "vocab_size": 50, "bos_token_id": 0, "eos_token_id": 1}


def outputs(model, pictures, **options):
    options |= {"images": pictures, "export": "activations", "layers": "output"}
    return run_features(model, **options).activations["output"]


def enlarged(pictures, side):
    return [Image.fromarray(x).resize((side, side), Image.Resampling.BILINEAR) for x in pictures]


def processed(name, images):
    """What the model's own processor makes of images that have the right size already."""
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return processor(
        images, do_resize=False, do_center_crop=False, return_tensors="pt"
    ).pixel_values


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (DINO, "AutoModel"),
        ("google/vit-base-patch16-224", "AutoModelForImageClassification"),
        ("microsoft/resnet-50", "AutoModelForImageClassification"),
    ],
)
def test_published_models_give_their_librarys_outputs(checkpoints, pictures, name, kind):
    checkpoints(f"hf:{name}")
    model, images = getattr(transformers, kind).from_pretrained(name), enlarged(pictures[:2], 224)
    with torch.no_grad():
        expected = model(processed(name, images))[0]
    for source in (f"hf:{name}", model):
        np.testing.assert_allclose(outputs(source, images), expected, atol=2e-3)


def test_dinov2_on_human_it(checkpoints, real_data, tmp_path):
    """The reference values are those of plain transformers."""
    real_data("kriegeskorte92", "cichy92")
    checkpoints(f"hf:{DINO}")
    run_features(f"hf:{DINO}", layers="encoder.layer.11", export="activations", out=tmp_path)
    models = [f"{tmp_path}/activations.h5 pool={x} name={x}" for x in ("none", "mean", "cls")]
    result = run_rsa(features=models, dataset="cichy92", bootstrap=0)
    assert [x.score for x in result.models] == pytest.approx([0.1217, 0.0978, 0.0576], abs=2e-4)
    assert "taking its class token in cls" in result.methods()


def test_a_published_file_serves_as_weights(checkpoints, pictures):
    """transformers has renamed this model's layers since its file was written."""
    checkpoints(name := "hf:google/vit-base-patch16-224")
    file = hf_hub_download(name.removeprefix("hf:"), "model.safetensors")
    expected = outputs(name, pictures[:1])
    np.testing.assert_array_equal(outputs(name, pictures[:1], weights=file), expected)


@pytest.fixture
def saved(tmp_path):
    def save(model, processor="CLIPImageProcessor", **settings):
        model.save_pretrained(tmp_path / "mine")
        settings |= {"size": {"shortest_edge": 70}, "crop_size": {"height": 64, "width": 64}}
        getattr(transformers, processor)(**settings).save_pretrained(tmp_path / "mine")
        return tmp_path / "mine"

    return save


def test_clip_gives_its_image_embedding(saved, pictures):
    config = transformers.CLIPConfig(text_config=TEXT, vision_config=TINY, projection_dim=6)
    folder, images = saved(model := transformers.CLIPModel(config).eval()), enlarged(pictures, 64)
    with torch.no_grad():
        expected = model.get_image_features(processed(folder, images)).pooler_output
    np.testing.assert_allclose(outputs(f"hf:{folder}", images), expected, atol=1e-4)
    [listed] = run_layers(f"hf:{folder}", input_size=96).models
    assert listed.name == "hf:mine" and [x.shape for x in listed.layers] == [(37, 16)] * 3


def test_rdms_taken_layer_by_layer_equal_those_of_one_pass(saved, pictures):
    name = f"hf:{saved(transformers.Dinov2Model(transformers.Dinov2Config(**TINY)))}"
    whole = run_features(name, images=pictures, export="activations").activations
    expected = [pdist(x.reshape(14, -1).astype(float), "correlation") for x in whole.values()]
    np.testing.assert_allclose(run_features(name, images=pictures).rdms.values, expected, rtol=1e-4)


def test_a_language_model_gives_its_vision_tower(saved, pictures):
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**TINY),
        text_config=transformers.LlamaConfig(**TEXT),
        image_token_index=2,
    )
    model, images = (
        transformers.LlavaForConditionalGeneration(config).eval(),
        enlarged(pictures, 64),
    )
    folder = saved(model)
    with torch.no_grad():
        expected = model.model.vision_tower(processed(folder, images))[0]
    np.testing.assert_allclose(outputs(f"hf:{folder}", images), expected, atol=1e-4)


def test_a_processor_that_gives_bgr_is_followed(saved, pictures):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY)).eval()
    folder, images = saved(model, "MobileViTImageProcessor"), enlarged(pictures, 64)
    with torch.no_grad():
        expected = model(processed(folder, images))[0]
    np.testing.assert_allclose(outputs(f"hf:{folder}", images), expected, atol=1e-4)


def test_a_folder_without_a_processor_needs_its_normalisation(tmp_path, pictures):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY)).eval()
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no image processor"):
        run_layers(f"hf:{tmp_path}")
    with pytest.raises(InputError, match="Give it as hf:"):
        run_layers(tmp_path)
    spec, network = f"hf:{tmp_path} mean=0.5 std=0.5", Network(model, 64, [0.5] * 3, [0.5] * 3)
    np.testing.assert_allclose(outputs(spec, pictures), outputs(network, pictures), atol=1e-6)
    torch.save(model.vit.state_dict(), tmp_path / "backbone.pt")
    assert outputs(spec, pictures, weights=tmp_path / "backbone.pt").shape == (14, 16)


def test_a_processor_that_gives_patches_is_refused(saved):
    folder = saved(transformers.ViTModel(transformers.ViTConfig(**TINY)), "Siglip2ImageProcessor")
    with pytest.raises(InputError, match="gives patches"):
        run_layers(f"hf:{folder}")


def test_what_cannot_be_trusted_is_refused(saved, tmp_path):
    folder = saved(transformers.ViTModel(transformers.ViTConfig(**TINY)))
    weights = load_file(folder / "model.safetensors")
    save_file({k: v for k, v in weights.items() if "pooler" not in k}, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")
    assert len(run_layers(f"hf:{folder}").models[0].layers) == 3
    save_file({k: v for k, v in weights.items() if "cls_token" not in k}, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")
    with pytest.raises(InputError, match=r"lack embeddings.cls_token"):
        run_layers(f"hf:{folder}")

    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="never run"):
        run_layers(f"hf:{folder}")
    assert not (tmp_path / "ran").exists()

    with pytest.raises(InputError, match="no part that takes images"):
        run_layers(f"hf:{saved(transformers.LlamaModel(transformers.LlamaConfig(**TEXT)))}")


def test_open_clip_gives_its_image_embedding(pictures, tmp_path):
    vision = {"image_size": 32, "layers": 3, "width": 8, "head_width": 4, "patch_size": 8}
    text = {"context_length": 4, "vocab_size": 50, "width": 8, "heads": 2, "layers": 3}
    config = {"embed_dim": 6, "vision_cfg": vision, "text_cfg": text}
    (tmp_path / "ViT-Tiny.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path / "ViT-Tiny.json")
    model, _, prepare = open_clip.create_model_and_transforms("ViT-Tiny")
    torch.save({"state_dict": model.state_dict()}, tmp_path / "epoch1.pt")
    with torch.no_grad():
        x = torch.stack([prepare(image) for image in enlarged(pictures, 32)])
        expected = model.eval().encode_image(x)
    found = outputs("open_clip:vit-tiny", pictures, weights=tmp_path / "epoch1.pt")
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(outputs(model, pictures), expected, atol=1e-5)
    [listed] = run_layers("untrained:open_clip:ViT-Tiny", pool="cls").models
    assert [x.shape for x in listed.layers] == [(8,)] * 3


def test_open_clips_tags_are_part_of_the_name_and_bring_their_activation(monkeypatch):
    seen = {}
    monkeypatch.setattr(open_clip, "create_model", lambda *a, **options: seen.update(options))
    model = zoo.resolve("open_clip:vit-b-32", None, 0)
    assert model.name == "open_clip:ViT-B-32.openai"
    with pytest.raises(AttributeError):
        model.build()
    assert seen["force_quick_gelu"] and seen["require_pretrained"]


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(zoo._LIBRARIES, "hf", ("hubs", "a-package-that-is-absent"))
    with pytest.raises(InputError, match=r"pip install '\.\[hubs\]'"):
        run_layers(f"hf:{DINO}")
