"""The two custom resources. They import no client library, so the plugin starts quickly."""
