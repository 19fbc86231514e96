def keep(document):
    return "heron" if document.text.startswith("A grey heron") else True
