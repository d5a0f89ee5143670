from hack.manual import DOCS, filled

for page in DOCS.glob("*.md"):
    page.write_text(filled(page.read_text()))
