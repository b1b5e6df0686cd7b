package gpu

import "sync/atomic"

// A Memo remembers the last few results of a function. Reading takes no lock.
type Memo[K comparable, V any] struct {
	newest atomic.Pointer[memoEntry[K, V]]
}

type memoEntry[K comparable, V any] struct {
	key   K
	value V
	older atomic.Pointer[memoEntry[K, V]]
}

const memoSize = 8

// Get returns the result for key, if it is remembered.
func (m *Memo[K, V]) Get(key *K) (value V, ok bool) {
	for entry := m.newest.Load(); entry != nil; entry = entry.older.Load() {
		if entry.key == *key {
			return entry.value, true
		}
	}
	return value, false
}

// Put remembers a result. Of two that come at once, one may be lost.
func (m *Memo[K, V]) Put(key *K, value V) {
	entry := &memoEntry[K, V]{key: *key, value: value}
	entry.older.Store(m.newest.Load())
	m.newest.Store(entry)
	for kept := 1; entry != nil; kept, entry = kept+1, entry.older.Load() {
		if kept == memoSize {
			entry.older.Store(nil)
		}
	}
}
