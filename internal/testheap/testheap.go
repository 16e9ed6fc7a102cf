// Package testheap speeds up a test binary that imports it, if its tests make much garbage and keep little.
//
// Go collects whenever a small heap has grown by a few megabytes. The ballast counts as
// live, so collections come far less often. Unlike a high GOGC, it adds a fixed amount of memory.
package testheap

// Ballast is never touched, so it is never paged in.
var Ballast []byte

// The compiler could make an initializer static, and only the heap counts.
func init() { Ballast = make([]byte, 128<<20) }
