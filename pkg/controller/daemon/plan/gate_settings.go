package plan

const reasonInvalidSettings Reason = "InvalidSettings"

// invalidSettings leaves running pods alone while it is not known what the user wants.
func invalidSettings(v *view, _ step) closed {
	if v.Policy.Invalid {
		return closed{reason: reasonInvalidSettings}
	}
	return open
}
