"""Stand-in definitions. Those on one topic are alike, and have nothing in common with those on another."""


def function(name, topic=None, extra=0):
    topic = topic or name
    steps = [f"    {topic}_{step} = {topic}_step{step}({topic}_in)\n" for step in range(8 + extra)]
    return f"def {name}({topic}_in):\n{''.join(steps)}    return {topic}_0\n"


def klass(name, topic=None, extra=0):
    topic = topic or name.lower()
    methods = [
        f"    def {topic}_{n}(self, {topic}_in):\n        return {topic}_op{n}({topic}_in)\n" for n in range(6 + extra)
    ]
    return f"class {name}:\n{''.join(methods)}"
