"""What people are handed: pages, PDFs and links, all from one set of facts."""
