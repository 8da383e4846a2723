listBoards([["Image search", "retrieval/index.html"]]);
