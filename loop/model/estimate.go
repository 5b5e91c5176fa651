package model

const (
	// A provider scales a picture down before it counts it.
	imageTokens   = 1500
	messageTokens = 4
)

// Estimate guesses a request's size in tokens, from its length alone. It errs a
// little high for prose and is about right for code.
func Estimate(r Request) int {
	size, tokens := len(r.System), 0
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range r.Messages {
		size += len(message.Text) + len(message.Reasoning)
		for _, call := range message.Calls {
			size += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
		tokens += messageTokens + imageTokens*len(message.Images)
	}
	return tokens + size*2/7
}
