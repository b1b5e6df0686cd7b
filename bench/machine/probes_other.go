//go:build !amd64

package machine

func bestProbes() (probes, bool) { return probes{}, false }
