// Package harm runs programs that work with a stock client, and that a careless limiter
// or retry rule breaks, on real apiservers: stock beside wrapped, with the same config.
package harm
