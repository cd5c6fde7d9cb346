"""Finding what is worth remembering in documents and conversations, by a model or by patterns."""
