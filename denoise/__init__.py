"""Frame in, image out. This package knows no ray and no scene."""
