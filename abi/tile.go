package abi

import (
	"fmt"
	"strings"
)

var tiles = strings.Fields(tileNames)

// TileSize is the part of D that one block of NVIDIA's kernel computes, or zeros if the id does not say.
func TileSize(id int64) (rows, cols int64) {
	if id > 0 && id < int64(len(tiles)) {
		_, _ = fmt.Sscanf(tiles[id], "%dx%d", &rows, &cols) // the last name only ends the list
	}
	return rows, cols
}
