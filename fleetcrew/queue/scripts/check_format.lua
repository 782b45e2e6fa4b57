return format_refusal()
