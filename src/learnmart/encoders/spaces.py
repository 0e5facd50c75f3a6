"""The spaces of the built-in encoders, and the layout of a table's vector. Light to import."""

from learnmart.storage import digest

# A change to either encoder needs a new name here: stored vectors cannot be recomputed.
TABLE_SPACE = digest(b"learnmart table encoder 1")
TEXT_SPACE = digest(b"learnmart text encoder 1")
TEXT_DIMENSIONS = 512

# A network's space is the digest of its definition. These are for those who must know it without a download.
RESNET_SPACE = "d50e5fb5c120669e4f0ee5176e1b8e5abd991d617763b47819f3a0d5878b3771"
PIXEL_SPACE = "11566029af41c12da45e6ef19f17f31539ba6c650051362caa6794dfe775c181"
ENGLISH_SPACE = "fa1f04900584b559d2c8fde9266b82272faf24d543624f3ccd5df7fbc1dcca42"
MULTILINGUAL_SPACE = "e49c49142a0a0bdc9fe0346c768074c65ad4cca627951110f068d6d3944813da"
E5_SPACE = "77a730f993f9f6b57ff90034ad1febedb6337da3069e568a834a3859be3ba9aa"
SIGLIP_SPACE = "84ca9473a98f3cb6202348afb6ce2727064e77098f8f1efa6aab87ef21e91cf0"
DINOV2_SPACE = "fd2a3249ab2ba53b4d5e64a4519b9fa90cb1063ae804d0331a4dd295cb792c5a"
BUILT_IN_NETWORKS = (RESNET_SPACE, ENGLISH_SPACE, MULTILINGUAL_SPACE, E5_SPACE, SIGLIP_SPACE, DINOV2_SPACE)
# The default for pictures, then that of earlier releases.
USUAL_PICTURE_SPACES = (DINOV2_SPACE, RESNET_SPACE)
# Those for pictures of any sort. Noise hides more of SigLIP's means, so it is no market's default.
GENERAL_PICTURE_SPACES = (*USUAL_PICTURE_SPACES, SIGLIP_SPACE)

# A table's column is one block of length one. Its first two coordinates mark gaps and words.
BLOCK = 16
GAP, WORD = 0, 1
WORD_MARK = 0.25
