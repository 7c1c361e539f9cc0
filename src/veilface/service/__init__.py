"""Face sign-in for applications and doors: REST, web pages, cameras and events."""
