package backend

import "testing"

var null Addr

func TestTheNullAddressIsANilPointer(t *testing.T) {
	if At[int64](null) != nil {
		t.Error("it is not nil")
	}
}
