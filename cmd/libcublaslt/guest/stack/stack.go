// Package stack enlarges a goroutine's stack. It is apart from guest because a package cannot hold both cgo
// and assembly, and only assembly can declare a frame of megabytes.
package stack

// Grow makes the stack 8 MiB, the power of two above its own frame, and touches almost none of it.
func Grow()
