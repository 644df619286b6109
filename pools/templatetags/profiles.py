from django import template

from pools.profiles.built_in import description_of

register = template.Library()
register.filter(description_of)
